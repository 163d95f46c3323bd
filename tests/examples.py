"""Each task's generated example, as a request."""

import json

from clinfer.tasks import get_task

PERSON = json.loads(get_task("diabetes").example.content())


def send_example(client, task, headers=None, **query):
    example = get_task(task).example
    parameters = example.options | query
    return client.post(
        f"/predict/{task}", content=example.content(), params=parameters, headers=headers
    )


def cause_of(response, status):
    """The cause that a response names, after checking that it is a problem of that status."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    problem = response.json()
    assert problem["status"] == status
    assert problem["detail"]
    return problem["type"].removeprefix("urn:clinfer:problem:")
