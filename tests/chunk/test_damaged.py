"""--chunk on an archive whose records contradict its operators."""

from support.archives import Archive, meta, tensor
from support.command import plan


def test_an_axis_that_the_operand_lacks_is_not_cut(tmp_path):
    archive = Archive()
    archive.input("x", [4096])
    shape = [1, 1, 4096]
    archive.call("y", "_softmax.default", meta(shape), self=tensor("x"), dim=0)
    archive.output("y")
    archive.save(tmp_path / "m.pt2")
    made = plan(tmp_path / "m.pt2", "--activation-budget", "1KiB", status=3)
    assert made["fold"]["chunks"] == []
