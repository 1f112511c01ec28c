"""Memory across conversations: a member's instructions and notes, and the search of what they have said."""
