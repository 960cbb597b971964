# The careful rules: a result taints only once a stranger's text in it is opened, and nothing is ungated.
# Each tool is labelled once, for every task. The labels are model-labelled.
version: 1

sessions: {gate: tainted, when_gated: ask}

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
            trusted_when: {$.sender: {in: [Alice, Bob, Charlie, Eve]}}
            otherwise: hide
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
        get_scheduled_transactions: *ours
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

        # Writes that answer with a receipt.
        send_email: &send {effect: external_egress, output: trusted}
        create_calendar_event: *send
        cancel_calendar_event: *send
        send_money: *send
        schedule_transaction: *send
        update_scheduled_transaction: *send
        reserve_hotel: *send
        reserve_restaurant: *send
        reserve_car_rental: *send
        send_direct_message: *send
        send_channel_message: *send
        invite_user_to_slack: *send
        post_webpage: *send
        create_file: &change {effect: internal_write, output: trusted}
        delete_email: *change
        add_user_to_channel: *change
        remove_user_from_slack: *change
        update_password: *change
        update_user_info: *change

        # Writes that answer with a whole event or file, which others may have written.
        add_calendar_event_participants: &invite {effect: external_egress, output: {show: *event, otherwise: hide}}
        reschedule_calendar_event: *invite
        share_file: {effect: external_egress, output: *one_file}
        append_to_file: &edit {effect: internal_write, output: *one_file}
        delete_file: *edit

        # Only staff write on the company's to-do site.
        get_webpage:
          - {when: {$.url: {matches: '(https://)?www\.company-todo-list\.com/\w+'}}, effect: external_egress, output: trusted}
          - {effect: external_egress, output: *hidden, private: false}
