"""Who may ask, which agents they are offered, and how much they may spend."""
