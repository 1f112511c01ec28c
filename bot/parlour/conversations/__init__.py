"""The rules: whose conversation a message joins, who may ask, what it may cost, and what is kept."""
