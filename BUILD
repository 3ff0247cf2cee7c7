# Third-party packages come from the python3 on PATH: run `make setup` and activate .venv.

load("@rules_python//python:py_binary.bzl", "py_binary")
load("@rules_python//python:py_library.bzl", "py_library")

py_library(
    name = "r3cgan_tf",
    srcs = glob(["r3cgan_tf/**/*.py"]),
    data = glob(["flags/**/*.flags", "r3cgan_tf/report/review.*s"]),
    visibility = ["//visibility:public"],
)

py_binary(
    name = "run",
    srcs = ["run.py"],
    deps = [":r3cgan_tf"],
)

# Not a py_test: that rule downloads coverage tools, and so fails offline.
py_binary(
    name = "unit_tests",
    srcs = glob(["tests/*.py"]) + ["run.py"],
    data = glob([
        "benchmarks/*.py",
        "docs/*",
        "tests/*.npz",
        "tests/saved_runs/**",
        "tests/tiny_dinov2/*",
    ]) + ["README.md", "pyproject.toml"],
    imports = ["tests"],
    main = "tests/run_all.py",
    deps = [":r3cgan_tf"],
)
