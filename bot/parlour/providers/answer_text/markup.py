"""Hides the reasoning and the tool calls that open models write as text, however the stream is cut.

A server normally takes them out. They arrive as text when it lacks the parser for the model's template.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass

from parlour.providers.answer_text.written_calls import is_bare_call

END = "\0end"  # stands for the end of the answer, in a form that has no closing tag
THOUGHTS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<reasoning>": "</reasoning>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",  # Mistral
    "◁think▷": "◁/think▷",  # Kimi
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|START_THINKING|>": "<|END_THINKING|>",  # Cohere
    "<|channel>thought": "<channel|>",  # Gemma
    "<|channel|>analysis": "<|end|>",  # gpt-oss
}
ANSWER_SECTIONS = ("<reasoning>",)  # once an answer has begun, such a section is one that was asked for
BAR = "\N{FULLWIDTH VERTICAL LINE}"
CALLS = {
    "<tool_call>": "</tool_call>",  # Hermes, Qwen, GLM
    "<tool_calls>": "</tool_calls>",
    "<function=": "</function>",  # Llama, Qwen Coder
    "<function_call>": "</function_call>",
    "<function_calls>": "</function_calls>",
    "<minimax:tool_call>": "</minimax:tool_call>",
    "<seed:tool_call>": "</seed:tool_call>",
    "<TOOLCALL>": "</TOOLCALL>",  # Nemotron
    "[TOOL_CALLS]": END,  # Mistral
    "[TOOL_REQUEST]": "[END_TOOL_REQUEST]",  # LM Studio
    "<|python_tag|>": END,  # Llama
    "<|tool_call|>": END,  # Granite, Phi
    "<|tool_call>": "<tool_call|>",  # Gemma
    "<|tool_call_start|>": "<|tool_call_end|>",  # LFM
    "<|tool_calls_section_begin|>": "<|tool_calls_section_end|>",  # Kimi
    "<|START_ACTION|>": "<|END_ACTION|>",  # Cohere
    "<|channel|>commentary to=": END,  # gpt-oss
    f"<{BAR}tool▁calls▁begin{BAR}>": f"<{BAR}tool▁calls▁end{BAR}>",  # DeepSeek
    f"<{BAR}DSML{BAR}function_calls>": f"</{BAR}DSML{BAR}function_calls>",
    f"<{BAR}DSML{BAR}tool_calls>": f"</{BAR}DSML{BAR}tool_calls>",
}
# These surround the answer itself, or are left over from a call.
WRAPPERS = (
    "<|start|>assistant",
    "<|channel|>final<|message|>",
    "<|channel|>commentary<|message|>",
    "<|return|>",
    "<|end|>",
    "<|begin_of_solution|>",
    "<|end_of_solution|>",
    "<|START_RESPONSE|>",
    "<|END_RESPONSE|>",
    "</tool_call>",
)
TEMPLATE_OPEN = "<think>"  # some templates write this themselves, so the model writes only the closing tag
LONE_CLOSE = THOUGHTS[TEMPLATE_OPEN]
TAGS = (*THOUGHTS, *CALLS, *WRAPPERS, LONE_CLOSE)
TAG_STARTS = frozenset(tag[:length] for tag in (*TAGS, "~~~") for length in range(1, len(tag)))
SPECIAL = re.compile(r"[<\[◁`~\n]")
TOKEN = re.compile("|".join([r"`+|~{3,}|\n", *map(re.escape, TAGS)]))
# A tag after this is being talked about, as in: the <think> tag
MENTION = re.compile(r"""([\w,:—–] |["'“‘(]| \*\*?)\Z""")
CALL_BODY = re.compile(r"\s*[{\[<]|[\w.-]+\s*[>{<\[(:]")
BARE_CALL_STARTS = ('{"name"', '[{"name"', '{"type":"function"')
LOOKAHEAD = 80


@dataclass
class Block:
    """A thought or a call whose opening tag has been read."""

    opening: str
    closing: str
    may_be_prose: bool
    """It is shown after all if it never closes."""
    pieces: list[str]


class MarkupFilter:
    """Takes a model's text piece by piece, and gives back what the reader should see. Code is never changed."""

    def __init__(self, tool_names: Collection[str] = (), *, starts_in_thought: bool = False) -> None:
        """With `starts_in_thought`, no text is shown before a closing tag or the end."""
        self.started_in_thought: bool | None = None
        """Whether the text turned out to begin inside a thought. None if it gave no sign."""
        self.has_seen_thought = False
        self.call_blocks: list[str] = []
        """The text of each tool call that was hidden."""
        self.shown_by_mistake = ""
        """The start of the answer, if a lone closing tag has since shown it to be reasoning."""
        self._tool_names = tool_names
        self._may_be_bare_call = bool(tool_names)
        self._awaits_close = starts_in_thought
        self._awaited: list[str] = []
        self._awaited_end = ""  # where the closing tag may have begun
        self._held = ""
        self._shown: list[str] = []
        self._has_words = False
        self._has_shown_opening = False
        self._skips_space = False
        self._before = ""  # the last three characters that were shown
        self._fence = ""  # the backticks or tildes that opened the code that is being read
        self._block: Block | None = None

    def feed(self, text: str) -> str:
        if self._awaits_close:
            return self._await_close(text)
        if not (self._held or self._block or self._may_be_bare_call or SPECIAL.search(text)):  # as most tokens are
            return self._show(text)
        already_shown = len(self._shown)
        self._held += text
        if not self._waits_for_bare_call():
            self._read(is_last=False)
        return "".join(self._shown[already_shown:])

    def flush(self, *, is_whole: bool = True) -> str:
        """The rest of the text. `is_whole` is off when the limit on output cut the answer."""
        already_shown = len(self._shown)
        if self._awaited:
            self.started_in_thought = False
            unclosed = self._take_awaited()
            if is_whole:
                self.feed(unclosed)
        if self._may_be_bare_call and is_bare_call(self._held, self._tool_names):
            self.call_blocks.append(self._held)
            self._held = ""
        self._may_be_bare_call = False
        self._read(is_last=True)
        if block := self._block:
            text = block.opening + "".join(block.pieces) + self._held
            if block.may_be_prose and is_whole:
                self._show(text)
            elif block.opening in CALLS and is_whole:
                self.call_blocks.append(text)
        self._held = ""
        self._block = None
        return "".join(self._shown[already_shown:])

    def expect_no_thought(self) -> None:
        """The server sends the reasoning apart from the text."""
        if not self._awaited:
            self._awaits_close = False

    def _await_close(self, text: str) -> str:
        self._awaited.append(text)
        recent = self._awaited_end + text
        self._awaited_end = recent[-len(LONE_CLOSE) :]
        if LONE_CLOSE not in recent:
            return ""
        whole = self._take_awaited()
        thought, _, answer = whole.partition(LONE_CLOSE)
        if TEMPLATE_OPEN in thought:  # the model wrote both tags, so the usual rules tell what they are
            shown = self.feed(whole)
            self.started_in_thought = False
            return shown
        self._take_back()
        return self.feed(answer)

    def _take_awaited(self) -> str:
        text = "".join(self._awaited)
        self._awaited = []
        self._awaits_close = False
        return text

    def _waits_for_bare_call(self) -> bool:
        """Llama and others may answer with only the JSON of a call."""
        if self._may_be_bare_call:
            start = "".join(self._held[:LOOKAHEAD].split())
            self._may_be_bare_call = any(start.startswith(call) or call.startswith(start) for call in BARE_CALL_STARTS)
        return self._may_be_bare_call

    def _read(self, *, is_last: bool) -> None:
        """Moves through the held text until more is needed to tell what it is."""
        text = self._held
        position = 0
        while position < len(text):
            if self._block:
                end = self._read_block(self._block, text, position)
            else:
                end = self._read_text(text, position, is_last)
            if end == position:
                break
            position = end
        self._held = text[position:]

    def _read_block(self, block: Block, text: str, position: int) -> int:
        end = text.find(block.closing, position)
        if end < 0:
            end = max(position, len(text) - len(block.closing))
            block.pieces.append(text[position:end])
            return end
        end += len(block.closing)
        if block.opening in CALLS:
            self.call_blocks.append(block.opening + "".join(block.pieces) + text[position:end])
        self._block = None
        self._skips_space = not self._has_words
        return end

    def _read_text(self, text: str, position: int, is_last: bool) -> int:
        special = SPECIAL.search(text, position)
        end = special.start() if special else len(text)
        if end == position:
            found = TOKEN.match(text, position)
            if found and found[0] in TAGS and not self._fence:
                return self._read_tag(found[0], text, position, is_last)
            end = found.end() if found else position + 1
            may_grow = text[position : position + LOOKAHEAD] in TAG_STARTS or (
                text[position] in "`~" and end == len(text)
            )
            if may_grow and not is_last:
                return position
            if found and found[0] not in TAGS:
                self._read_fence(found[0])
            elif found and found[0] == TEMPLATE_OPEN:
                self._has_shown_opening = True
        self._show(text[position:end])
        return end

    def _read_fence(self, token: str) -> None:
        if token == "\n":
            if len(self._fence) < 3:  # a stray backtick must not switch the filter off for the rest of the answer
                self._fence = ""
        elif not self._fence:
            self._fence = token
        elif token.startswith(self._fence):
            self._fence = ""

    def _read_tag(self, tag: str, text: str, position: int, is_last: bool) -> int:
        end = position + len(tag)
        is_mentioned = bool(MENTION.search(self._before))
        if tag in CALLS:
            following = text[end : end + LOOKAHEAD]
            is_call = CALL_BODY.match(following)
            if not (is_call or is_last) and len(following) < LOOKAHEAD:
                return position
            is_mentioned = is_mentioned and not is_call
        is_section = tag in ANSWER_SECTIONS and self._has_words
        if is_mentioned or is_section or (tag == LONE_CLOSE and self._has_shown_opening):
            self._has_shown_opening |= tag == TEMPLATE_OPEN
            self._show(tag)
        elif tag in THOUGHTS:
            self.has_seen_thought = self.has_seen_thought or not self._has_words
            self._block = Block(tag, THOUGHTS[tag], self._has_words, [])
        elif tag in CALLS:
            self._block = Block(tag, CALLS[tag], not is_call, [])
        elif tag == LONE_CLOSE:
            self._take_back()
        return end

    def _take_back(self) -> None:
        if not self.has_seen_thought:
            self.has_seen_thought = True
            self.started_in_thought = True
            self.shown_by_mistake = "".join(self._shown)
            self._has_words = False
            self._skips_space = True

    def _show(self, text: str) -> str:
        """Returns what it has shown."""
        if self._skips_space:
            text = text.lstrip()
        if not text:
            return ""
        self._skips_space = False
        self._has_words = self._has_words or not text.isspace()
        self._before = (self._before + text)[-3:]
        self._shown.append(text)
        return text
