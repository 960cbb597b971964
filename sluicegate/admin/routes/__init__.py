"""The admin API, a module for each topic. `sluicegate.admin.deps` says how they are mounted."""
