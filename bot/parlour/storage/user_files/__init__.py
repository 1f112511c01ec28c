"""The format of `<logPath>/<userId>.json`, its import and its export."""
