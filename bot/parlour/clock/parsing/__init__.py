"""Turns a typed phrase into times. It loads dateparser, so only a worker process imports it.

dateparser knows the names of days, months and units in many languages. Its own `parse` drops what it does not
understand, and reads "tomorrow at 9" as this time tomorrow. So it only translates here, and every word of a phrase
must be accounted for.
"""
