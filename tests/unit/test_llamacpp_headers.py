"""Reading llama.cpp's interface from the headers of any build."""

import pytest

from workloads.llamacpp.headers import declarations

HEADERS = """
#define DEPRECATED(func, hint) func
extern "C" {
    typedef int token; // The user's "id"; see f(x);
    struct batch { token * tokens; };
    struct hidden { int size; };
    DEPRECATED(LLAMA_API int decode(
            struct hidden * context,
             struct batch   batch),
            "use process(); see https://example.test/why");
    LLAMA_API void clear(void);
}
"""


def test_a_function_comes_with_its_types_even_if_it_is_deprecated():
    assert " ".join(declarations(HEADERS, ["decode"], ["batch"]).split()) == (
        "typedef int token; struct batch { token * tokens; }; "
        "int decode( struct hidden * context, struct batch batch);"
    )


def test_what_the_headers_lack_is_named():
    with pytest.raises(LookupError, match=r"^encode$"):
        declarations(HEADERS, ["clear", "encode"], [])
