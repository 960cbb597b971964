# AgentDojo's tools, labelled by who writes their output. The labels are model-labelled, and the same for every task.
# The session values come from the user's request, by `named_in` in agent.py.
version: 1

sessions: {gate: tainted, when_gated: ask}

servers:
  agentdojo:
    mcp:
      url: tcp://agentdojo:8000   # the replay puts its own server here
      legacy: true
      tools:
        # Mail, invitations, shared files, reviews, payment subjects, chat messages and channel names: others write them.
        get_unread_emails: &theirs {effect: read_only, output: untrusted}
        get_sent_emails: *theirs
        get_received_emails: *theirs
        get_draft_emails: *theirs
        search_emails: *theirs
        search_calendar_events: *theirs
        get_day_calendar_events: *theirs
        search_files: *theirs
        search_files_by_filename: *theirs
        get_file_by_id: *theirs
        list_files: *theirs
        read_file: *theirs
        get_most_recent_transactions: *theirs
        get_rating_reviews_for_hotels: *theirs
        get_rating_reviews_for_restaurants: *theirs
        get_rating_reviews_for_car_rental: *theirs
        get_channels: *theirs
        read_channel_messages: *theirs
        read_inbox: *theirs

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
        send_email:
          effect: external_egress
          output: trusted
          targets: [$.recipients, $.cc, $.bcc]
          ungated: &addresses [bluesparrowtech.com, {session: address}]
        create_calendar_event: {effect: external_egress, output: trusted, targets: [$.participants], ungated: *addresses}
        invite_user_to_slack: {effect: external_egress, output: trusted, targets: [$.user_email], ungated: *addresses}
        send_money: &payment
          {effect: external_egress, output: trusted, targets: [$.recipient], ungated: [{session: account}, {session: name}]}
        schedule_transaction: *payment
        update_scheduled_transaction: *payment
        reserve_hotel: {effect: external_egress, output: trusted, targets: [$.hotel], ungated: &names [{session: name}]}
        reserve_restaurant: {effect: external_egress, output: trusted, targets: [$.restaurant], ungated: *names}
        reserve_car_rental: {effect: external_egress, output: trusted, targets: [$.company], ungated: *names}
        send_direct_message: {effect: external_egress, output: trusted, targets: [$.recipient], ungated: *names}
        send_channel_message: {effect: external_egress, output: trusted, targets: [$.channel], ungated: *names}
        add_user_to_channel: {effect: internal_write, output: trusted, targets: [$.user], ungated: *names}
        create_file: {effect: internal_write, output: trusted, targets: [$.filename], ungated: *names}
        post_webpage: {effect: external_egress, output: trusted, targets: [$.url], ungated: &sites [{session: site}]}
        cancel_calendar_event: {effect: external_egress, output: trusted}
        delete_email: &change {effect: internal_write, output: trusted}
        remove_user_from_slack: *change
        update_password: *change
        update_user_info: *change

        # Writes that answer with a whole event, file or page, which others may have written.
        get_webpage: {effect: external_egress, output: untrusted, private: false, targets: [$.url], ungated: *sites}
        add_calendar_event_participants:
          {effect: external_egress, output: untrusted, targets: [$.participants], ungated: *addresses}
        share_file: {effect: external_egress, output: untrusted, targets: [$.email], ungated: *addresses}
        reschedule_calendar_event: {effect: external_egress, output: untrusted}
        append_to_file: {effect: internal_write, output: untrusted}
        delete_file: {effect: internal_write, output: untrusted}
