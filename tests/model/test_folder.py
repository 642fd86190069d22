"""The model folder: whole or absent, private, and only data."""

import json
import stat

import numpy as np
import pytest
from polars.testing import assert_frame_equal

import tillwatch
from tillwatch import InputError


@pytest.fixture
def folder(shop_model, tmp_path):
    shop_model.save(tmp_path / "model")
    return tmp_path / "model"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_loaded_model_decides_alike_and_leaves_its_folder_alone(shop_model, folder, new_orders):
    before, loaded = contents(folder), tillwatch.load(folder)
    assert_frame_equal(loaded.score(new_orders), shop_model.score(new_orders), check_exact=True)
    assert (loaded.version, loaded.report) == (shop_model.version, shop_model.report)
    assert contents(folder) == before


def test_it_holds_no_raw_identifier(folder, past_orders):
    stored = b"".join(contents(folder).values()).lower()
    recent = past_orders.tail(40)
    for name in ("email", "card", "billing_name", "shipping_address", "ip", "device_id"):
        assert not any(text.lower().encode() in stored for text in recent[name].drop_nulls())


def test_only_its_owner_can_read_the_secret(folder):
    [secret] = folder.glob("secret-*")
    assert stat.S_IMODE(secret.stat().st_mode) == 0o600


def test_the_same_input_gives_the_same_model_under_any_secret(
    shop_model, past_orders, new_orders, tmp_path, monkeypatch
):
    monkeypatch.setenv("TILLWATCH_SECRET", "a secret that is kept elsewhere")
    tillwatch.train(past_orders).save(tmp_path / "again")
    again = tillwatch.load(tmp_path / "again")
    assert (again.version, again.report) == (shop_model.version, shop_model.report)
    assert again.score(new_orders).equals(shop_model.score(new_orders))
    assert not any(b"kept elsewhere" in held for held in contents(tmp_path / "again").values())
    monkeypatch.setenv("TILLWATCH_SECRET", "another secret altogether")
    with pytest.raises(InputError, match="not the one in TILLWATCH_SECRET"):
        tillwatch.load(tmp_path / "again")


@pytest.mark.parametrize("harm", ["delete", "truncate", "flip"])
def test_damage_to_any_file_is_named(folder, harm):
    for name, content in contents(folder).items():
        middle = len(content) // 2
        if harm == "delete":
            (folder / name).unlink()
        else:
            flipped = bytes([content[middle] ^ 1]) + content[middle + 1 :]
            (folder / name).write_bytes(content[:middle] + (flipped if harm == "flip" else b""))
        with pytest.raises(InputError, match=name):
            tillwatch.load(folder)
        (folder / name).write_bytes(content)


def test_a_newer_format_asks_for_an_upgrade(folder):
    manifest = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps(manifest | {"format": 99}))
    with pytest.raises(InputError, match="newer tillwatch"):
        tillwatch.load(folder)


def test_every_array_loads_without_pickle(folder):
    for path in folder.glob("*.npz"):
        with np.load(path, allow_pickle=False) as arrays:
            assert all(array.dtype.kind in "biuf" for array in arrays.values())


def test_an_unrelated_folder_is_left_alone(shop_model, tmp_path):
    (tmp_path / "model.json").write_text("someone else's")
    with pytest.raises(InputError, match="holds other files"):
        shop_model.save(tmp_path)
    assert contents(tmp_path) == {"model.json": b"someone else's"}


@pytest.fixture(scope="module")
def other_model(past_orders):
    return tillwatch.train(past_orders.select("created_at", "total", "card", "chargeback"))


def test_saving_over_a_model_keeps_the_users_files_and_drops_the_old_ones(folder, other_model):
    (folder / "notes.txt").write_text("mine")
    count = len(contents(folder))
    other_model.save(folder)
    assert tillwatch.load(folder).version == other_model.version
    assert len(contents(folder)) == count
    assert (folder / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("writes", [0, 3, 7])
def test_a_save_that_fails_leaves_the_old_model(folder, other_model, monkeypatch, writes):
    before, left = contents(folder), iter(range(writes))

    def fsync(_):
        if next(left, None) is None:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", fsync)
    with pytest.raises(InputError, match="No space left"):
        other_model.save(folder)
    assert contents(folder) == before
