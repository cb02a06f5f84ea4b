"""Reading what a run left behind, as an agent and as a person would."""


def pages(fetch):
    """The whole text, by following `next_line` and `next_offset`."""
    text, position = [], {}
    while True:
        page = fetch(**position)
        text.append(page["text"])
        if not page["truncated"]:
            return "".join(text)
        position = {"start_line": page["next_line"], "offset": page["next_offset"]}


def log_page(session, run, **arguments):
    return session.server.get(f"/runs/{run['run_id']}/log", **arguments)


def whole_log(session, run, **arguments):
    return pages(lambda **position: log_page(session, run, **arguments, **position))


def cell_of(session, run):
    """The run's cell in the session's notebook."""
    (cell,) = (
        cell
        for cell in session.notebook().cells
        if cell.metadata.get("exec_agent", {}).get("run_id") == run["run_id"]
    )
    return cell


def output_folder(session, run):
    return session.server.workspace / session.created["artifact_dir"] / run["run_id"]


def notice(run, code):
    """The message of the run's one notice with this code."""
    (message,) = (found["message"] for found in run["notices"] if found["code"] == code)
    return message
