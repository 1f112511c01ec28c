"""Members' conversations: which one is active, their history, and the turns that add to them."""
