"""Scores a message by what was said around it too. An answer often lacks the words of its question."""

from collections import defaultdict

from parlour.storage.memory.recollections import Said

NEXT_SHARES = (0.45, 0.25)  # of its score, a message passes these to the two after it
PREVIOUS_SHARES = (0.35, 0.25)
CONVERSATION_SHARE = 0.2  # of the best score in its conversation
QUESTION_FACTOR = 0.85  # a question tells less than a statement


def in_context(scores: dict[int, float], messages: dict[int, Said]) -> list[Said]:
    """The messages that match or are near a match, the best first."""
    following = {key: said.next_id for key, said in messages.items() if said.next_id in messages}
    preceding = {key: said.previous_id for key, said in messages.items() if said.previous_id in messages}
    shared: defaultdict[int, float] = defaultdict(float)
    best_in: defaultdict[int, float] = defaultdict(float)
    for key, said in messages.items():
        if not (score := scores.get(key)):
            continue
        shared[key] += score
        best_in[said.conversation_id] = max(best_in[said.conversation_id], score)
        for links, shares in ((following, NEXT_SHARES), (preceding, PREVIOUS_SHARES)):
            reached = key
            for share in shares:
                if not (reached := links.get(reached) or 0):
                    break
                shared[reached] += share * score

    def worth(said: Said) -> tuple[float, int]:
        score = shared[said.id] + CONVERSATION_SHARE * best_in[said.conversation_id]
        if said.text.endswith("?"):
            score *= QUESTION_FACTOR
        return score, said.id

    return sorted((messages[key] for key in shared), key=worth, reverse=True)
