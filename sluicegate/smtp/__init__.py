"""The SMTP submission relay: an adapter that hands each mail to the enforcer, and then to the mail service."""

from sluicegate.smtp.listeners import serve

__all__ = ["serve"]
