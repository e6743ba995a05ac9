"""A wait returns when nothing that it waits for can go on without the user, and no sooner."""

from ramet.supervisor import BlockingClient, State
from support.project import until
from support.standin import shell, write


def states(tasks):
    return {task.id: task.state for task in tasks}


def test_wait_returns_when_the_limit_holds_back_the_rest(here):
    with BlockingClient.start(here.root, limit=1) as session:
        session.spawn(command="touch first", id="first")
        session.spawn(command="touch second", id="second")
        assert states(session.wait()) == {"first": State.MERGED, "second": State.QUEUED}


def test_wait_returns_when_a_budget_is_too_near_its_end_for_another_task(model, here):
    model.script("Work", write("first", ""), "Done.")
    with BlockingClient.start(here.root, max_tokens=230) as session:
        session.wait(session.spawn("Work", id="first"))
        session.spawn("Work again", id="second")
        assert states(session.wait()) == {"first": State.MERGED, "second": State.QUEUED}


def test_wait_returns_when_a_task_has_used_its_own_budget(model, here):
    model.script("Work", shell("true"), "Done.")
    with BlockingClient.start(here.root, max_task_tokens=1) as session:
        session.spawn("Work", id="costly")
        assert states(session.wait()) == {"costly": State.PAUSED}


def test_wait_returns_when_work_cannot_land(model, here):
    model.script("Reach it", shell("hold lead; touch done"), "Done.")
    model.script("You are the auditor", "I cannot decide.")
    running = here.start("goal", "Reach it", "--check", "true", "--json")
    session = BlockingClient.attach(running.session, here.root)
    session.spawn(command="hold never", id="keeps-it-running")
    here.release("lead")
    assert states(session.wait("lead")) == {"lead": State.MERGING}
    assert here.ramet("ps", "--json").json["status"] == "running"


def test_a_dependant_of_held_work_is_at_rest_only_once_that_work_is_held(here):
    with BlockingClient.start(here.root) as session:
        session.spawn(command="hold work; touch held", id="held", review=True)
        session.spawn(command="touch after", id="after", needs=["held"])
        waiter = here.start("wait", "after", "--json")
        until(lambda: states(session.tasks())["held"] is State.RUNNING)
        assert waiter.process.poll() is None
        here.release("work")
        assert states(session.wait("after")) == {"after": State.QUEUED}
        assert states(session.tasks())["held"] is State.REVIEW
        session.merge("held")
        assert states(session.wait("after")) == {"after": State.MERGED}
        # The command waits for the end, through the review.
        waited = waiter.finish()
        assert waited.code == 0
        assert waited.states == {"after": "merged"}
