from hypothesis import given
from hypothesis import strategies as st

from parlour.engine import window
from parlour.messages import Message, ToolCall
from parlour.storage import conversations, messages

sizes = st.integers(1, 900)


def select(history, room, **options):
    return window.sendable(history[window.start(history, room, **options) :])


@st.composite
def histories(draw):
    """Turns, some with tool rounds and some cut off in the middle of one, ending in a question."""
    history = []
    for turn in range(draw(st.integers(0, 25))):
        history.append(Message("user", f"q{turn}", tokens=draw(sizes)))
        calls = tuple(ToolCall(f"c{turn}-{n}", "tool", "{}") for n in range(draw(st.integers(0, 2))))
        if calls:
            history.append(Message("assistant", "", calls=calls, tokens=draw(sizes)))
            history += [Message("tool", "r", call_id=c.id, tokens=draw(sizes)) for c in calls if draw(st.booleans())]
        if draw(st.booleans()):
            history.append(Message("assistant", f"a{turn}", tokens=draw(sizes)))
    return [*history, Message("user", "newest", tokens=draw(sizes))]


def real(selected):
    return [message for message in selected if message.text != window.NO_RESULT]


@given(histories(), st.integers(-50, 12_000))
def test_the_window_is_whole_turns_that_fit_and_always_the_newest(history, room):
    selected = real(select(history, room))
    assert selected == history[-len(selected) :]
    assert selected[0].role == "user"
    assert len(selected) == 1 or sum(message.tokens for message in selected) <= room


@given(histories(), st.integers(1, 12_000))
def test_calls_and_results_always_travel_together(history, room):
    waiting = []
    for message in select(history, room):
        if message.role == "tool":
            waiting.remove(message.call_id)
        else:
            assert not waiting
            waiting = [call.id for call in message.calls]


@given(histories(), st.integers(1, 12_000))
def test_a_history_that_fits_is_sent_whole(history, spare):
    assert real(select(history, sum(message.tokens for message in history) + spare)) == history


def test_the_start_of_the_window_moves_rarely_so_the_cache_stays_warm():
    history, starts = [], []
    for turn in range(300):
        history.append(Message("user", f"q{turn}", tokens=20))
        selected = select(history, 12_000)
        starts.append(selected[0].text)
        assert turn < 60 or sum(message.tokens for message in selected) > 5_500
        history.append(Message("assistant", "a", tokens=180))
    assert len(set(starts)) <= 10


def test_context_count_caps_the_earlier_messages():
    history = [Message(role, f"{role}{n}") for n in range(6) for role in ("user", "assistant")][:-1]
    assert [message.text for message in select(history, 10_000, count=6)][::2] == [f"user{n}" for n in (2, 3, 4, 5)]
    assert select(history, 10_000, count=0) == history[-1:]


async def test_the_stored_end_of_a_branch_gives_the_same_window_as_all_of_it(database):
    history = [
        Message(role, f"{role}{n}", tokens=37 + n * 7 % 190) for n in range(90) for role in ("user", "assistant")
    ]

    def store(connection):
        return messages.append(connection, conversations.create(connection, "user:1", ""), None, history)

    ids = await database.write(store)
    for end in range(0, len(ids), 14):
        loaded = await database.read(messages.window, ids[end], 3000)
        expected = select(history[: end + 1], 2900)
        assert [m.text for m in select(loaded, 2900, before=loaded[0].position)] == [m.text for m in expected]
        assert len(loaded) < 50
