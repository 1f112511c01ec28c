"""Sorts help posts by what came of them."""

from collections.abc import Sequence
from dataclasses import dataclass

from parlour.storage.helpdesk.help_posts import Post, Solver


@dataclass(frozen=True, slots=True)
class Report:
    """Each post is in one of the first four lists."""

    solved_by_bot: list[Post]
    solved_by_people: list[Post]
    handed_over: list[Post]
    left_open: list[Post]
    lacking_documents: list[Post]

    @classmethod
    def of(cls, posts: Sequence[Post]) -> "Report":
        return cls(
            solved_by_bot=[post for post in posts if post.solved_by == Solver.BOT],
            solved_by_people=[post for post in posts if post.solved_by == Solver.PEOPLE],
            handed_over=[post for post in posts if post.hand_over and not post.solved_by],
            left_open=[post for post in posts if not (post.hand_over or post.solved_by)],
            lacking_documents=[post for post in posts if post.lacks_documents],
        )
