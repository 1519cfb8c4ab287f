import pytest

pytest.register_assert_rewrite("helpers")

import helpers  # noqa: E402
import make_hazards  # noqa: E402


def pytest_sessionstart():
    if not helpers.PROGRAM.exists():
        pytest.exit(f"{helpers.PROGRAM} is missing: run make", returncode=2)


@pytest.fixture(scope="session")
def hazard_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hazards")
    make_hazards.write(make_hazards.CASES, folder)
    return folder


@pytest.fixture(params=[case.name for case in make_hazards.CASES])
def hazard(request, hazard_folder):
    """The path of each model that is a trap for a wrong rewrite. `oracle.input_sets` gives its inputs."""
    return hazard_folder / f"{request.param}.onnx"
