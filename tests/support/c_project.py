"""A C project of many files whose build says which of them it compiles."""

import re

RULES = """\
SOURCES := $(wildcard src/*.c)
OBJECTS := $(SOURCES:src/%.c=build/%.o)

test: build/app
\t@build/app

build/app: $(OBJECTS)
\t@cc -o $@ $(OBJECTS)

build/%.o: src/%.c
\t@mkdir -p build
\t@echo compiling $*.c
\t@cc $(CFLAGS) -c -o $@ $<
"""
TRACKING_HEADERS = f"CFLAGS := -MMD\n{RULES}-include $(OBJECTS:.o=.d)\n"


def part(number, value="ONE"):
    return f'#include "one.h"\nint part{number}(void) {{ return {value}; }}\n'


def sources(count):
    """Return `count` C files and a header. The program fails unless every part returns 1."""
    parts = range(1, count)
    declarations = "".join(f"int part{number}(void);\n" for number in parts)
    product = " * ".join(f"part{number}()" for number in parts)
    files = {f"src/part{number}.c": part(number) for number in parts}
    files["src/main.c"] = f"{declarations}int main(void) {{ return {product} != 1; }}\n"
    files["src/one.h"] = "#ifndef ONE\n#define ONE 1\n#endif\n"
    return files


def commit_c_project(project, count, makefile=TRACKING_HEADERS):
    return project.commit({**sources(count), "Makefile": makefile, ".gitignore": "build/\nlocal.h\n"})


def compiled(output):
    return sorted(re.findall(r"compiling (\S+)", output))


def check_runs(project, session):
    """Return each finished check's two records as one, in the order in which they finished."""
    started = {record["check"]: record for record in project.events(session, "check_started")}
    return [started[record["check"]] | record for record in project.events(session, "check_finished")]
