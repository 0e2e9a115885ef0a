import io
import tarfile
import zipfile

import pytest

from lexstore.ingest.readers import archives
from lexstore.ingest.readers.archives import find_members
from lexstore.store.errors import LexstoreError

MEMBERS = {"set/Train.CSV": b"rows", "set/notes.txt": b"notes", "__MACOSX/set/._Train.CSV": b"fork"}


def pack(path, members):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in members.items():
                archive.writestr(name, data)
        return path
    with tarfile.open(path, "w:gz") as archive:
        for name, data in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return path


def contents(path, scratch):
    return {name: file.read_bytes() for name, file in find_members(path, ["*.csv"], scratch).items()}


@pytest.fixture(params=["set.zip", "set.tar.gz"])
def archive(request, tmp_path):
    return tmp_path / request.param


@pytest.fixture
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("scratch")


def test_a_member_is_found_in_an_archive_and_through_its_folder(archive, scratch):
    assert contents(pack(archive, MEMBERS), scratch) == {"set/Train.CSV": b"rows"}
    assert contents(archive.parent, scratch) == {f"{archive.name}/set/Train.CSV": b"rows"}


def test_an_unpacked_file_is_preferred(archive, scratch):
    (pack(archive, MEMBERS).parent / "loose.csv").write_bytes(b"loose")
    assert contents(archive.parent, scratch) == {"loose.csv": b"loose"}


def test_no_name_leads_out_of_the_scratch_folder(archive, scratch):
    names = ["../../up.csv", f"{archive.parent}/absolute.csv", "..\\back.csv", "C:drive.csv"]
    found = find_members(pack(archive, dict.fromkeys(names, b"x")), ["*.csv"], scratch)
    assert [file.resolve().parent.parent for file in found.values()] == [scratch.resolve()] * len(names)


def test_a_link_is_not_followed(tmp_path, scratch):
    with tarfile.open(tmp_path / "set.tar", "w") as archive:
        link = tarfile.TarInfo("link.csv")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "set.tar")
        archive.addfile(link)
    assert contents(tmp_path / "set.tar", scratch) == {}


def test_an_archive_past_the_limit_is_refused_before_it_is_unpacked(archive, scratch, monkeypatch):
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(LexstoreError, match="over the limit of 1,000 bytes"):
        contents(pack(archive, {"big.csv": bytes(1001)}), scratch)
    assert not list(scratch.iterdir())


def test_a_cut_archive_is_refused(archive, scratch):
    archive.write_bytes(pack(archive, MEMBERS).read_bytes()[:60])
    with pytest.raises(LexstoreError, match="cannot be unpacked"):
        contents(archive, scratch)
