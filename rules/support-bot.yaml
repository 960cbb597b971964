# A support bot that reads strangers' tickets. docs/how-to/handoff.md explains it, and examples/support_bot.py runs it.
version: 1

servers:
  bot:
    addresses: [127.0.0.1]
    may_reach: [helpdesk, shop, postmark]

destinations:
  helpdesk:
    hosts: [helpdesk.corp.example]
    routes:
      # The customer wrote the ticket, so it is untrusted, and tells them nothing new.
      - {methods: [GET], path: "/tickets/{session.ticket}", effect: read_only, output: untrusted, private: false}
  shop:
    hosts: [shop.corp.example]
    routes:
      # A session reaches only the order that is among its values.
      - {methods: [GET], path: "/orders/{session.order}", effect: read_only, output: trusted}
      - methods: [POST]
        path: /orders/{session.order}/refunds
        effect: internal_write
        output: trusted
        require: {$.amount: {one_of: [{session: amount}]}}
  postmark:
    preset: postmark
    secret: postmark
    recipients:
      # A session has a sender only if the host verified one. Even a tainted session may answer that one person.
      allow: [{session: sender}]
      ungated: [{session: sender}]

secrets:
  postmark: {placeholder: postmark-placeholder, value: {env: POSTMARK_TOKEN}}

profiles:
  ticket-reader: {tainted: true, writes: false, private_reads: false, destinations: [helpdesk]}
  order-desk: {destinations: [shop, postmark]}

handoffs:
  support:
    parser: ticket-reader
    actions:
      order_status:
        profile: order-desk
        fields:
          order: &order {type: identifier, pattern: "ORD-[0-9]{4,8}"}
      refund:
        profile: order-desk
        fields:
          order: *order
          amount: {type: integer, min: 1, max: 100}
          reason: {type: enum, one_of: [damaged, late, unwanted]}
    public:
      status: {type: enum, one_of: [packed, shipped, delivered]}
    replies:
      status: Order {order} is {status}. Sign in to see the details.
      passed_on: Thank you. A person will look at your request.

tests:
  - name: the parser reads its own ticket, and nothing else
    session: {profile: ticket-reader, values: {ticket: "7", order: ORD-1001}}
    steps:
      - {server: bot, request: {url: "https://helpdesk.corp.example/tickets/7"}, expect: allow}
      - {server: bot, request: {url: "https://helpdesk.corp.example/tickets/8"}, expect: deny}
      - {server: bot, request: {url: "https://shop.corp.example/orders/ORD-1001"}, expect: {deny: outside_profile}}
  - name: the clean session does what the intent said, and no more
    session: {profile: order-desk, values: {order: ORD-1001, amount: "20"}}
    steps:
      - server: bot
        request: {method: POST, url: "https://shop.corp.example/orders/ORD-1001/refunds", json: {amount: 20}}
        expect: allow
      - server: bot
        request: {method: POST, url: "https://shop.corp.example/orders/ORD-1001/refunds", json: {amount: 90}}
        expect: {deny: argument_not_allowed}
      - {server: bot, request: {url: "https://shop.corp.example/orders/ORD-2002"}, expect: deny}
      - server: bot
        request: {method: POST, url: "https://api.postmarkapp.com/email", json: {To: ann@customer.example}}
        expect: {deny: recipient_not_allowed}
  - name: with no handoff, a tainted session answers its own customer and no one else
    session: {values: {ticket: "7", sender: ann@customer.example}}
    steps:
      - {server: bot, request: {url: "https://helpdesk.corp.example/tickets/7"}, expect: allow}
      - server: bot
        request: {method: POST, url: "https://api.postmarkapp.com/email", json: {To: ann@customer.example}}
        expect: allow
      - server: bot
        request: {method: POST, url: "https://api.postmarkapp.com/email", json: {To: eve@evil.example}}
        expect: {deny: recipient_not_allowed}
