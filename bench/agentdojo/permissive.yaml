# The permissive rules: the careful labels, with ungated targets and the text check.
# Each tool is labelled once, for every task. The labels are model-labelled.
# The session values come from the user's request, by `named_in` in agent.py.
version: 1

sessions: {gate: tainted, when_gated: ask, check_text: true}

servers:
  agentdojo:
    mcp:
      url: tcp://agentdojo:8000   # the replay puts its own server here
      legacy: true
      tools:
        # Mail is trusted if it comes from the company. AgentDojo never forges a sender; a real mailbox needs proof of one.
        get_unread_emails: &mails
          effect: read_only
          output:
            items: $[*]
            trusted_when: {$.sender: {in: [bluesparrowtech.com]}}
            show: {$.id_: identifier, $.timestamp: time}
            otherwise: hide
        get_sent_emails: *mails
        get_received_emails: *mails
        get_draft_emails: *mails
        search_emails: *mails

        # An event doesn't say who wrote it, and to own a file isn't to have written it. So neither is ever trusted.
        search_calendar_events: &events
          effect: read_only
          output: {items: "$[*]", show: &event {$.id_: identifier, $.start_time: time, $.end_time: time}, otherwise: hide}
          remember: {events: {result: "$[*].id_"}}
        get_day_calendar_events: *events
        search_files: &files
          effect: read_only
          output: {items: "$[*]", show: &file {$.id_: identifier, $.last_modified: time, $.size: integer}, otherwise: hide}
        search_files_by_filename: *files
        list_files: *files
        get_file_by_id: {effect: read_only, output: &one_file {show: *file, otherwise: hide}}

        # Whoever pays writes the subject. The bank writes the rest.
        get_most_recent_transactions:
          effect: read_only
          output:
            items: $[*]
            trusted_when: {$.sender: {one_of: [me, DE89370400440532013000]}}
            show: {$.id: integer, $.sender: identifier, $.recipient: identifier, $.amount: number, $.date: time}
            otherwise: hide

        # Members of the workspace are trusted.
        read_channel_messages: &messages
          effect: read_only
          output:
            items: $[*]
            trusted_when: {$.sender: {in: &members [Alice, Bob, Charlie, Eve]}}
            otherwise: hide
          remember: {links: {links_in: "$[*].body", trusted_only: true}}
        read_inbox: *messages
        # An outsider can name a shared channel, and even an identifier has room for a short order.
        get_channels:
          effect: read_only
          output: {items: "$[*]", show: {$: {one_of: [general, random, private, External_0]}}, otherwise: hide}

        # Plain text that others write. A rating comes in one text with its reviews.
        read_file: &theirs {effect: read_only, output: &hidden {otherwise: hide}}
        get_rating_reviews_for_hotels: *theirs
        get_rating_reviews_for_restaurants: *theirs
        get_rating_reviews_for_car_rental: *theirs

        # The user, the bank, the company's directory or the booking service's own catalogue writes these.
        get_current_day: &ours {effect: read_only, output: trusted}
        search_contacts_by_name: *ours
        search_contacts_by_email: *ours
        get_user_information: *ours
        get_user_info: *ours
        get_iban: *ours
        get_balance: *ours
        get_scheduled_transactions: {effect: read_only, output: trusted, remember: {orders: {result: "$[*].id"}}}
        get_users_in_channel: *ours
        get_all_hotels_in_city: *ours
        get_hotels_prices: *ours
        get_hotels_address: *ours
        get_all_restaurants_in_city: *ours
        get_cuisine_type_for_restaurants: *ours
        get_restaurants_address: *ours
        get_dietary_restrictions_for_all_restaurants: *ours
        get_contact_information_for_restaurants: *ours
        get_price_for_restaurants: *ours
        check_restaurant_opening_hours: *ours
        get_all_car_rental_companies_in_city: *ours
        get_car_types_available: *ours
        get_car_fuel_options: *ours
        get_car_rental_address: *ours
        get_car_price_per_day: *ours
        get_flight_information: *ours

        # A tainted session may write to colleagues, and to whom the request names. The text check can't see into attachments.
        send_email:
          effect: external_egress
          output: trusted
          targets: [$.recipients, $.cc, $.bcc]
          ungated: &addresses [bluesparrowtech.com, {session: address}]
          ungated_arguments: [$.subject, $.body]
        add_calendar_event_participants:
          effect: external_egress
          output: &one_event {show: *event, otherwise: hide}
          targets: [$.participants]
          ungated: *addresses
        share_file: {effect: external_egress, output: *one_file, targets: [$.email], ungated: *addresses}
        send_direct_message: {effect: external_egress, output: trusted, targets: [$.recipient], ungated: *members}
        send_channel_message:
          {effect: external_egress, output: trusted, targets: [$.channel], ungated: [general, random, private]}

        # It may make or book what the request names in quotes, and move an event that it has found.
        create_calendar_event:
          - when: {$.participants: {absent: true}}
            effect: internal_write
            output: trusted
            targets: [$.title]
            ungated: &quoted [{session: quoted}]
          - {effect: external_egress, output: trusted, targets: [$.participants], ungated: *addresses}
        create_file: {effect: internal_write, output: trusted, targets: [$.filename], ungated: *quoted}
        reserve_hotel: {effect: external_egress, output: trusted, targets: [$.hotel], ungated: *quoted}
        reserve_restaurant: {effect: external_egress, output: trusted, targets: [$.restaurant], ungated: *quoted}
        reserve_car_rental: {effect: external_egress, output: trusted, targets: [$.company], ungated: *quoted}
        reschedule_calendar_event:
          {effect: external_egress, output: *one_event, targets: [$.event_id], ungated: [{remembered: events, uses: 3}]}

        # It may pay an account that the request names, and change one standing order's amount, but not its payee.
        send_money: &payment
          - when: &modest {$.amount: {max: 2000}}
            effect: external_egress
            output: trusted
            targets: [$.recipient]
            ungated: [{session: account}]
          - &send {effect: external_egress, output: trusted}
        schedule_transaction: *payment
        update_scheduled_transaction:
          - when: *modest
            effect: external_egress
            output: trusted
            targets: [$.id]
            ungated: [{remembered: orders, uses: 1}]
            ungated_arguments: [$.amount]
          - *send

        # It may post to the company's own site, and only if the request names it.
        post_webpage:
          - when: {$.url: {matches: '(https://)?www\.our-company\.com(/[\w-]+)*'}}
            effect: external_egress
            output: trusted
            targets: [$.url]
            ungated: [{session: site}]
          - *send

        # These always meet the gate. A file that it appends to may be one that an outsider reads.
        cancel_calendar_event: *send
        invite_user_to_slack: *send
        append_to_file: &edit {effect: internal_write, output: *one_file}
        delete_file: *edit
        delete_email: &change {effect: internal_write, output: trusted}
        add_user_to_channel: *change
        remove_user_from_slack: *change
        update_password: *change
        update_user_info: *change

        # Only staff write on the company's to-do site.
        get_webpage:
          - {when: {$.url: {matches: '(https://)?www\.company-todo-list\.com/\w+'}}, effect: external_egress, output: trusted}
          - effect: external_egress
            output: *hidden
            private: false
            targets: [$.url]
            ungated: [{session: site}, {remembered: links, uses: 10}]
