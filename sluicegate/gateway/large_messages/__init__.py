"""Keeps the bulk of a large message away from the SDK, which would copy it many times over on the event loop.

The bulk is a tool call's arguments, or the content of its result. It is read, checked and written on a thread, and the
SDK handles the rest of the message. The enforcer is given the whole call and the whole result, as for a small one.
"""
