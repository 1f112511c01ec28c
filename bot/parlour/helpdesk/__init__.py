"""Help desks: the bot answers a support channel from documents, and steps back for people."""
