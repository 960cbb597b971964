"""`sluicegate demo`: known attacks as real requests to local stand-ins, first without Sluicegate and then with it."""
