"""Where the CUDA back end looks for NVIDIA's libraries. Stand-ins show which copy it took."""

import pytest
from support.command import FOLDPLAN
from support.shipping import call

SEARCH = FOLDPLAN.parent / "obj/exec/cuda/library.o"
ASKER = r"""
#include <stdio.h>
const char *(*where)(void);
struct { const char *name; void *pointer; } import = {"where", &where};
int fp_library_open(const char *soname, void *imports, size_t count, void *err);
int main(void)
{
    static long err[4096];
    fputs(fp_library_open("libstand-in.so.1", &import, 1, err) ? "nowhere" : where(), stdout);
}
"""


@pytest.mark.skipif(not SEARCH.exists(), reason="needs nvcc")
def test_named_folders_come_first_then_the_system_then_the_toolkit(tmp_path):
    (tmp_path / "asker.c").write_text(ASKER)
    call("cc", "asker.c", SEARCH, FOLDPLAN.parent / "libfoldplan.a", "-ldl", "-lm", cwd=tmp_path)
    places = {}
    assert call("./a.out", cwd=tmp_path) == "nowhere"
    for variable, below, value in [
        ("CUDA_HOME", "toolkit/lib64", "toolkit"),
        ("LD_LIBRARY_PATH", "system", "system"),
        ("FOLDPLAN_CUDA_PATH", "pip", "absent::pip"),
    ]:
        (tmp_path / below).mkdir(parents=True)
        (tmp_path / "where.c").write_text(f'const char *where(void) {{ return "{below}"; }}')
        call("cc", "-shared", "-fPIC", "where.c", "-o", f"{below}/libstand-in.so.1", cwd=tmp_path)
        places[variable] = value
        assert call("./a.out", cwd=tmp_path, **places) == below
