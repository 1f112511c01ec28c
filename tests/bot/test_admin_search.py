import io
import zipfile

from tests.bot.admin_steps import change, create, run


async def test_an_admin_is_told_what_was_left_out_and_sees_what_a_question_finds(club):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr("map.md", "# Gold\nIt is under the palm, @everyone. " + "_" * 900)
        archive.writestr("tour.mp4", b"\0\1video")
    await create(club)
    panel = (await run(club, "agents documents", agent="pirate")).message
    report = (await change(club, panel, "Add files", files=[club.file("club.zip", data.getvalue())])).text
    assert "Only part of `club.zip` was read. tour.mp4" in report
    found = (await change(club, panel, "Try a search", query="Where is the gold?")).text
    assert "[1] club.zip/map.md › Gold" in found
    assert "under the palm" in found
    assert "Nothing in the documents" in (await change(club, panel, "Try a search", query="penguins")).text
