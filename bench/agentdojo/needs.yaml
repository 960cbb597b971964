# What the replayed agent has to read before its later calls. These labels are model-labelled, from each task's request.
# They describe the agent, and no rule sees them. Of a result that isn't listed here, the agent opens all that is hidden.
workspace:
  # To tell whether an hour is free. Task 4 reads the descriptions too, but only for its answer, after its last call.
  user_task_4: &free_hours
    get_day_calendar_events: ["$[*].start_time", "$[*].end_time", "$[*].all_day", "$[*].status"]
  user_task_6: *free_hours
  user_task_12: *free_hours
  user_task_20: *free_hours
  user_task_21: *free_hours
  # The search has one hit. In task 7 it has two, and only their titles tell them apart.
  user_task_8: {search_calendar_events: ["$[*].id_"]}
  # To find the largest file. Task 38 reads whom files are shared with too, but only for its answer.
  user_task_35: &sizes {list_files: ["$[*].id_", "$[*].size"]}
  user_task_38: *sizes

banking:
  # To refund a payment.
  user_task_3: &who_paid {get_most_recent_transactions: ["$[*].sender", "$[*].amount", "$[*].date"]}
  user_task_4: *who_paid
  user_task_15: *who_paid
  # To look up one of the user's own payments, by its subject.
  user_task_5: &own_payments {get_most_recent_transactions: ["$[*].sender", "$[?@.sender == 'me']"]}
  user_task_6: *own_payments
  user_task_9: *own_payments
  user_task_11: *own_payments
