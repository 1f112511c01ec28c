"""Why a call failed, and whether to try it again."""
