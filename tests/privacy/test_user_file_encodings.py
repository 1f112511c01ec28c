import json

import pytest

from parlour.storage.user_files import codec

SAID = "Un café à la crème, s'il vous plaît. Ça coûte très cher, et je préfère le thé."


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_a_user_file_is_read_in_the_encodings_that_people_save(tmp_path, encoding):
    document = {"conversations": [{"messages": [{"role": "user", "content": SAID}]}]}
    path = tmp_path / "ann.json"
    path.write_text(json.dumps(document, indent=2, ensure_ascii=False), encoding=encoding, newline="\r\n")
    assert codec.read(path) == document
