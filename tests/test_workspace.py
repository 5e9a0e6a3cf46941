import errno
import gzip
import os
import pickle
import shutil
from contextlib import contextmanager, suppress

import numpy as np
import pytest

from blsspeller.errors import BlsspellerError, InputError, SettingsError
from blsspeller.files import check_output, open_output
from blsspeller.parallel import Resources
from blsspeller.workspace import Shards, Workspace

FORCE = Resources(force=True)
NUMBERS = {"numbers": np.arange(10)}


def produce(folder, version, resources=None):
    """A small command. Tells whether it had to compute its shard."""
    with Workspace(folder, {"--version": version}, resources) as work:
        computed = not work.shards.has("a")
        if computed:
            work.shards.save("a", NUMBERS)
        (work.staging / "table").mkdir()
        for name in result(version):
            (work.staging / name).write_text(version)
        (work.staging / ".partial-of-a-killed-worker").touch()
        work.commit()
    return computed


def result(version):
    return dict.fromkeys(["run.json", "table/both", f"table/{version}"], version)


def visible(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {
        str(f.relative_to(folder)): f.read_text() for f in files if ".blsspeller" not in f.parts
    }


@contextmanager
def interrupted(folder, version, resources=None):
    with suppress(KeyboardInterrupt), Workspace(folder, {"--version": version}, resources) as work:
        work.shards.save("a", NUMBERS)
        yield work
        raise KeyboardInterrupt


def interrupt(*arguments):
    with interrupted(*arguments) as work:
        return work


def test_shards_give_back_their_arrays(tmp_path):
    arrays = {
        "strided": np.arange(60, dtype=np.uint16).reshape(10, 6)[:, ::2],
        "empty": np.zeros((0, 3)),
        "records": np.ones(7, [("word", "u8"), ("counts", "u4", (3,))]),
        "scalar": np.array(2.5),
    }
    shards = pickle.loads(pickle.dumps(Shards(tmp_path)))
    for name in ("spell/../AC", ".merge.1"):
        shards.save(name, arrays)
    assert shards.names() == [".merge.1", "spell/../AC"]
    assert shards.names("spell") == ["spell/../AC"]
    for key, loaded in shards.load(".merge.1").items():
        np.testing.assert_array_equal(loaded, arrays[key], strict=True)
        assert not loaded.flags.writeable
    for key in ("strided", "empty", "records"):
        for start, stop in ((0, None), (2, 5), (5, 99), (4, 4), (99, 100)):
            rows = shards.read(".merge.1", key, start, stop)
            np.testing.assert_array_equal(rows, arrays[key][start:stop], strict=True)


def test_any_changed_byte_or_cut_is_noticed(tmp_path):
    shards = Shards(tmp_path)
    shards.save("a", NUMBERS)
    assert shards.has("a")
    sound = shards.path("a").read_bytes()
    for at in range(len(sound)):
        for damaged in (sound[:at], sound[:at] + bytes([sound[at] ^ 1]) + sound[at + 1 :]):
            shards.path("a").write_bytes(damaged)
            assert not shards.has("a")
            assert shards.names() == []


def test_a_finished_result_needs_force(tmp_path):
    produce(tmp_path, "old")
    with pytest.raises(BlsspellerError, match="add --force"):
        Workspace.check(tmp_path)
    interrupt(tmp_path, "new", FORCE)
    assert visible(tmp_path) == result("old")
    assert not produce(tmp_path, "new", FORCE)
    assert visible(tmp_path) == result("new")
    assert os.listdir(tmp_path / ".blsspeller") == ["result.json"]  # noqa: PTH208


def test_force_deletes_only_our_files_and_stale_caches(tmp_path):
    produce(tmp_path, "old")
    produce(tmp_path / "nulls/bases/1", "null")
    interrupt(tmp_path / "nulls/genes", "null")
    produce(tmp_path / "mine", "mine")
    (tmp_path / "table/notes").write_text("keep")
    produce(tmp_path, "new", FORCE)
    mine = {f"mine/{name}": text for name, text in result("mine").items()}
    assert visible(tmp_path) == result("new") | mine | {"table/notes": "keep"}
    assert not (tmp_path / "nulls").exists()


def test_force_spares_a_file_in_the_way_and_an_input(tmp_path):
    produce(tmp_path, "old")
    with pytest.raises(SettingsError, match="would delete the input"):
        Workspace.check(tmp_path, FORCE, [tmp_path / "table/old"])
    (tmp_path / "table/new").write_text("keep")
    with pytest.raises(BlsspellerError, match="is in the way"):
        produce(tmp_path, "new", FORCE)
    assert visible(tmp_path) == result("old") | {"table/new": "keep"}


def test_a_list_of_files_that_points_outside_is_refused(tmp_path):
    produce(tmp_path / "run", "old")
    manifest = tmp_path / "run/.blsspeller/result.json"
    manifest.write_text(manifest.read_text().replace("table/old", "../thesis"))
    with pytest.raises(InputError, match="did not write this list"):
        produce(tmp_path / "run", "new", FORCE)


def test_foreign_folders_and_files_are_refused(tmp_path):
    (tmp_path / ".DS_Store").touch()
    Workspace.check(tmp_path)
    (tmp_path / "run.json").write_text("mine")
    with pytest.raises(BlsspellerError, match="did not write"):
        produce(tmp_path, "new", FORCE)
    with pytest.raises(NotADirectoryError):
        Workspace.check(tmp_path / "run.json/below")


def test_changed_settings_are_named_and_refused(tmp_path):
    abandoned = interrupt(tmp_path, "old")
    with pytest.raises(BlsspellerError, match=r"--version \(was old, is now new\)"):
        produce(tmp_path, "new")
    with interrupted(tmp_path, "new", FORCE), pytest.raises(FileNotFoundError):
        abandoned.shards.save("late", NUMBERS)


def test_an_attempt_that_finished_nothing_leaves_nothing(tmp_path):
    with pytest.raises(SettingsError), Workspace(tmp_path / "run", {}):
        raise SettingsError
    assert not list(tmp_path.iterdir())


def test_a_second_command_is_refused(tmp_path):
    with interrupted(tmp_path, "old"), pytest.raises(BlsspellerError, match="another blsspeller"):
        produce(tmp_path, "old", FORCE)
    assert not produce(tmp_path, "old")
    with interrupted(tmp_path / "nulls/1", "null"), pytest.raises(BlsspellerError, match="another"):
        produce(tmp_path, "new", FORCE)


@pytest.mark.parametrize(("first", "second"), [("a", None), ("a", "a"), ("a", "b"), (None, "b")])
def test_shards_follow_the_tmp_dir(tmp_path, first, second):
    first, second = (Resources(tmp_dir=name and tmp_path / name) for name in (first, second))
    work = interrupt(tmp_path / "run", "v", first)
    assert work.shards.folder.is_relative_to(first.tmp_dir or tmp_path / "run")
    assert not produce(tmp_path / "run", "v", second)
    assert not list(tmp_path.rglob("shards-*"))


def test_a_full_disk_names_the_folder(tmp_path):
    with pytest.raises(OSError, match="No space left") as caught, Workspace(tmp_path, {}):
        raise OSError(errno.ENOSPC, "Error writing bytes to file")
    assert caught.value.filename == str(tmp_path)


def test_a_kill_between_any_two_steps_of_a_replacement(tmp_path, monkeypatch):
    """Copies the folder before each change to it: each copy is what a kill then would leave."""
    run, copies, copying = tmp_path / "run", [], []
    produce(run, "old")
    produce(run / "nulls/1", "null")
    before = visible(run)

    def after_a_copy(change):
        def changed(*arguments, **options):
            if not copying:
                copying.append(True)
                copies.append(shutil.copytree(run, tmp_path / str(len(copies))))
                copying.clear()
            return change(*arguments, **options)

        return changed

    with monkeypatch.context() as patch:
        for name in ("mkdir", "replace", "rename", "unlink", "rmdir"):
            patch.setattr(os, name, after_a_copy(getattr(os, name)))
        produce(run, "new", FORCE)

    assert len(copies) > 30
    for copy in copies:
        if (copy / "run.json").exists():
            assert visible(copy) in (before, result("new"))
            produce(copy, "new", FORCE)
        else:
            assert not produce(copy, "new")
        assert visible(copy) == result("new")
        assert not (copy / ".blsspeller/work").exists()


def test_an_output_file_appears_whole_or_not_at_all(tmp_path):
    path = tmp_path / "words.tsv.GZ"
    with open_output(path) as file:
        file.write("é\n")
    with suppress(KeyboardInterrupt), open_output(path, "wb") as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert gzip.decompress(path.read_bytes()).decode() == "é\n"
    assert list(tmp_path.iterdir()) == [path]


def test_output_to_stdout_a_device_and_a_link(tmp_path, capsys):
    (tmp_path / "link").symlink_to("target")
    for path in (None, "-", os.devnull, tmp_path / "link"):
        with open_output(path) as file:
            file.write("x")
    assert capsys.readouterr().out == "xx"
    assert (tmp_path / "target").read_text() == "x"


def test_outputs_that_are_refused(tmp_path):
    produce(tmp_path, "old")
    (tmp_path / "link").symlink_to("run.json")
    for inputs in ([tmp_path], [None, tmp_path / "run.json"]):
        with pytest.raises(SettingsError, match="would overwrite an input"):
            check_output(tmp_path / "link", inputs)
    with pytest.raises(SettingsError, match="is a folder"):
        check_output(tmp_path)
    with pytest.raises(FileNotFoundError):
        check_output(tmp_path / "absent/out.tsv")
    (tmp_path / "top.tsv").touch()
    check_output(tmp_path / "top.tsv", [tmp_path])
