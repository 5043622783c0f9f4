import sys

from reconciler.remote.builtin.postponed import postponed


def test_a_postponed_module_loads_only_when_one_of_its_names_is_called(tmp_path, monkeypatch):
    (tmp_path / "heavy.py").write_text("def double(number):\n    return 2 * number\n")
    monkeypatch.syspath_prepend(tmp_path)
    with postponed("heavy"):
        from heavy import double
    assert "heavy" not in sys.modules
    assert double(number=21) == 42
    assert sys.modules.pop("heavy").double is not double


def test_a_module_that_is_loaded_already_is_left_alone():
    with postponed("sys"):
        assert sys.modules["sys"] is sys
    assert sys.modules["sys"] is sys
