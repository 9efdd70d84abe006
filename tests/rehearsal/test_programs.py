"""How the executor runs a program."""

import subprocess
import sys
from types import SimpleNamespace

from lxml import etree

from etlgen.executor.disk import RealDisk
from etlgen.executor.strict_xml import Node
from etlgen.executor.tasks import ExecuteProcess

STAYS = """
import os, time
for _ in range(300):
    time.sleep(0.1)
    if os.path.exists("stop"):
        break
"""
STARTS = """
import subprocess, sys
subprocess.Popen([sys.executable, "stays.py"])
open("started", "w").close()
"""


def test_a_program_has_ended_although_one_that_it_started_lives_on(tmp_path):
    (tmp_path / "stays.py").write_text(STAYS)
    element = etree.Element("Executable")
    settings = {"Executable": sys.executable, "Arguments": subprocess.list2cmdline(["-c", STARTS]), "TimeOut": "10"}
    etree.SubElement(etree.SubElement(element, "ObjectData"), "ExecuteProcessData", settings)
    task = ExecuteProcess(Node(element, "Package.dtsx"))
    frame = SimpleNamespace(properties=lambda: task.properties, run=SimpleNamespace(disk=RealDisk(tmp_path)))
    try:
        task.run(frame)
    finally:
        (tmp_path / "stop").touch()
    assert (tmp_path / "started").exists()
