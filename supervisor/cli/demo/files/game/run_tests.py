"""Run the game's tests, or only those that are named, and write a JUnit report of them."""

import sys
import unittest
from xml.etree import ElementTree


def each_test(suite):
    for member in suite:
        if isinstance(member, unittest.TestSuite):
            yield from each_test(member)
        else:
            yield member


def write_report(tests, result):
    problems = result.failures + result.errors
    report = ElementTree.Element("testsuite")
    for test in tests:
        case = ElementTree.SubElement(report, "testcase", name=test.id())
        for failed, text in problems:
            # A subtest that fails counts for the test that holds it.
            if getattr(failed, "test_case", failed) is test:
                ElementTree.SubElement(case, "failure").text = text
    ElementTree.ElementTree(report).write("report.xml", encoding="utf-8")


def main(names):
    tests = list(each_test(unittest.defaultTestLoader.discover(".")))
    if names:
        tests = [test for test in tests if test.id() in names]
    result = unittest.TextTestRunner().run(unittest.TestSuite(tests))
    write_report(tests, result)
    return 0 if result.wasSuccessful() else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
