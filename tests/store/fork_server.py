"""Runs `lexstore` commands in forked processes, which spares each the seconds that importing torch takes.

Each line in is JSON: arguments, a signal, when to send it, and a limit on the size of files.
Each line out is the exit status, the seconds taken, and what the command wrote to standard error.
"""

import gc
import json
import os
import resource
import signal
import sys
import tempfile
import time

import transformers.models.bert.modeling_bert
import transformers.models.gpt2.modeling_gpt2  # noqa: F401

import lexstore.analysis
import lexstore.ingest.encoding.encoder
from lexstore.cli.main import main
from lexstore.ingest.encoding import job_runner

for name in lexstore.ingest.__all__:
    getattr(lexstore.ingest, name)
job_runner.FIRST_SIZE["cpu"] = job_runner.LARGEST_SIZE = 1_500  # so that a small job has several segments
job_runner.SECONDS_BETWEEN_COMMITS = 0
gc.freeze()  # or each child's first collection copies every page of the libraries


def command(arguments, file_limit, errors, ready):
    os.dup2(errors.fileno(), 2)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if file_limit:
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_limit, file_limit))
    status = 1
    try:
        os.close(ready)
        main(arguments)
    except SystemExit as end:
        status = end.code
    except Exception:
        sys.excepthook(*sys.exc_info())
    finally:
        sys.stderr.flush()
        os._exit(status)


for line in sys.stdin:
    arguments, sent, delay, file_limit = json.loads(line)
    with tempfile.TemporaryFile("w+") as errors:
        started, ready = os.pipe()
        if not (child := os.fork()):
            command(arguments, file_limit, errors, ready)
        os.close(ready)
        os.read(started, 1)
        os.close(started)
        start = time.monotonic()
        if sent:
            time.sleep(delay)
            os.kill(child, sent)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        errors.seek(0)
        print(json.dumps([status, time.monotonic() - start, errors.read()]), flush=True)
