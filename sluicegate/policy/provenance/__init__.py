"""Who wrote a result, what a session remembers of it, and what an ungated message may mention."""
