import os
import shutil
import subprocess
from pathlib import Path


def test_the_wheel_takes_its_version_from_the_environment(tmp_path):
    sdk = shutil.copytree(Path(__file__).parents[1], tmp_path / "appliance/sdk/python")
    subprocess.run([sdk / "check.sh", "build"], env={**os.environ, "VERSION": "9.8.7-rc.1"}, check=True)
    assert os.listdir(tmp_path / "dist") == ["ingle-9.8.7rc1-py3-none-any.whl"]
