"""Makes up for the events that Discord did not deliver while the bot was down."""
