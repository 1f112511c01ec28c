"""Ordinary questions about discord.py's `docs` folder. The questions and their answers are model-labelled."""

# Each question, and a pattern that a passage must hold to count as its answer.
ANSWERABLE = {
    "how do I dm a user?": r"await user\.send\(",
    "My slash commands don't show up, what's wrong?": r"commands are not showing up|must :meth:`~\.CommandTree\.sync`",
    "how can I change my bot's status to playing a game": r"discord\.Game\(|activity=activity",
    "why did my commands stop working after I added on_message?": r"process_commands",
    "How do I install it with voice support?": r"discord\.py\[voice\]",
    "what python version do I need": r"works with Python 3",
    "how do I run a task every 5 minutes": r"@tasks\.loop\((seconds|minutes)",
    "why is message.content empty?": r"(?i)message.content.{0,40}intent|intent.{0,80}message.content",
    "How do I write the logs to a file?": r"FileHandler",
    "how do I invite my bot to a server": r"(?i)invite url|OAuth2 > URL",
    "How do I make a command only usable by the owner?": r"is_owner",
    "can I reload an extension without restarting the bot?": r"reload_extension",
    "how to send a picture from my computer in an embed": r"attachment://",
    "which event fires when someone joins the server?": r"on_member_join",
}

UNRELATED = (
    "What is the capital of France?",
    "Who won the world cup in 2018?",
    "best recipe for banana bread",
    "How tall is Mount Everest?",
    "Will it rain tomorrow in Berlin?",
    "What should I feed my hamster?",
    "Wie hoch ist die Zugspitze?",
    "Thanks!",
)
