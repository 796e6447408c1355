"""`postern inject` on files."""

import json

import pytest
import yaml
from support import postern
from support.manifests import (
    TEMPLATES,
    UNCONFINABLE,
    check_confined,
    container,
    pod_of,
    workload,
)

HEAD = "apiVersion: v1\nkind: Pod\nmetadata: {name: agent}\n"


def inject(text, *flags):
    """Also checks that a second time changes nothing."""
    first = postern("inject", *flags, input=text.encode(), text=False)
    assert first.returncode == 0, first.stderr.decode()
    second = postern("inject", *flags, input=first.stdout, text=False)
    assert (second.stdout, second.returncode) == (first.stdout, 0)
    return first.stdout.decode()


def refusal(text, *flags):
    result = postern("inject", *flags, input=text, errors="surrogateescape")
    assert (result.returncode, result.stdout) == (2, "")
    return result.stderr


def keeps(before, after):
    """Whether all of `before` is still there, in its order."""
    rest = iter(after)
    return all(part in rest for part in before)


def test_every_kind_is_confined_in_documents_lists_and_json():
    service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "s\U0001f600"}}
    objects = [service, *map(workload, TEMPLATES)]
    listed = {"apiVersion": "v1", "kind": "List", "items": objects}
    outputs = [list(yaml.safe_load_all(inject(yaml.safe_dump_all(objects))))]
    for style in (True, False, None):
        outputs.append(yaml.safe_load(inject(yaml.dump(listed, default_flow_style=style)))["items"])
    for options in ({"canonical": True}, {"default_style": '"'}):
        nulls = [service, *(workload(kind, volumes=None) for kind in TEMPLATES)]
        outputs.append(list(yaml.safe_load_all(inject(yaml.safe_dump_all(nulls, **options)))))
    for options in ({"indent": 4}, {"indent": "\t"}, {"separators": (",", ":")}):
        text = json.dumps(listed, **options)
        assert keeps(text, output := inject(text))
        outputs.append(json.loads(output)["items"])
    outputs.append(list(map(json.loads, inject("\n".join(map(json.dumps, objects))).splitlines())))
    assert all(one == outputs[0] for one in outputs) and outputs[0][0] == service
    for made in outputs[0][1:]:
        check_confined(pod_of(made)["spec"])


def test_a_custom_resources_pod_template_is_confined_and_other_containers_are_refused():
    rollout = {**workload("Deployment"), "apiVersion": "example.test/v1", "kind": "Rollout"}
    check_confined(json.loads(inject(json.dumps(rollout)))["spec"]["template"]["spec"])
    assert "outside a pod template" in refusal(json.dumps({**workload(), "kind": "pod"}))


AS_TYPED = """\
# A comment at the top.
---
kind: ConfigMap   # Not a pod.
apiVersion: v1
data: {a: "on", 'b': 0x10, c: "caf\u00e9"}
...
---
---
apiVersion: batch/v1
kind: Job
metadata:
    name: agent
spec:
    template:
        spec:
            volumes:
            # Its own.
            - name: work
              emptyDir: {}
            initContainers:
            # The first.
            -   name: first
                image: a
                args:
                - a plain
                  scalar
                - |+
                  # kept

            containers:
              - name: main  # The agent.
                image: 'it''s'
                volumeMounts:
                  - {name: work, mountPath: /work}   # Here.

                # About the command.
                command:
                  - >-
                    echo
                      # not a comment
            # At the end.
            restartPolicy: Never
"""


@pytest.mark.parametrize("start, end", [("", "\n"), ("\ufeff", "\r\n")])
def test_all_else_stays_as_it_was_typed(start, end):
    text = start + AS_TYPED.replace("\n", end)
    output = inject(text)
    assert keeps(text.splitlines(True), output.splitlines(True))
    assert output.count("\n") == output.count(end)
    *_, before = yaml.safe_load_all(text)
    *_, after = yaml.safe_load_all(output)
    assert after == json.loads(inject(json.dumps(before)))
    assert inject(text.rstrip()).rstrip() == output.rstrip()


@pytest.mark.parametrize(
    "spec",
    [
        """
  initContainers: []  # kept
  volumes:  # kept
  securityContext: ~
  shareProcessNamespace: no  # kept
  containers:
  - name: a
    securityContext: {}
    envFrom: null
    volumeMounts:
  - {name: b, securityContext: {allowPrivilegeEscalation: true, capabilities: {drop: [KILL,]}}}
""",
        """
  securityContext: &user {runAsUser: 2000}  # kept
  containers:
    - &first
      name: a
      securityContext: *user
      volumeMounts: &mounts
        - {name: work, mountPath: /work}  # kept
    - <<: *first  # kept
      name: b
    - name: c
      volumeMounts: *mounts  # kept
      securityContext:
        <<: [*user]
""",
        """
  containers:
    - name: a
      securityContext: &context
        runAsUser: 2000  # kept
        allowPrivilegeEscalation: &yes true
      tty: *yes
  securityContext:
    <<: *context
  initContainers: !!seq
    - {name: b, securityContext: *context}
""",
        """
  initContainers:
    - name: own  # kept
    - name: postern
      command: [sleep]
    - {name: postern-rules, image: other}
  volumes:
    - name: postern-policy
      configMap: {name: mine}
    - name: postern-secret-9
    - name: postern-ca
      emptyDir: {}
  containers: [{name: a, volumeMounts: [{name: postern-trust, mountPath: /etc/postern}]}]
""",
    ],
    ids=["empty values", "anchors", "an anchor that changes", "postern's names"],
)
def test_a_layout_makes_no_difference_to_the_result(spec):
    text = f"{HEAD}spec:{spec}"
    output = inject(text)
    assert yaml.safe_load(output) == json.loads(inject(json.dumps(yaml.safe_load(text))))
    assert output.count("# kept") == text.count("# kept") and "mine" not in output
    check_confined(yaml.safe_load(output)["spec"])


def test_a_new_image_replaces_the_old_and_the_sidecars_resources_stay():
    pod = json.loads(inject(json.dumps(workload()), "--secret", "old"))
    pod["spec"]["initContainers"][1]["resources"] = limits = {"limits": {"memory": "1Gi"}}
    output = inject(yaml.safe_dump(pod), "--image", "new:2", "--default-user", "7")
    rules, sidecar = yaml.safe_load(output)["spec"]["initContainers"]
    assert (rules["image"], sidecar["image"], sidecar["resources"]) == ("new:2", "new:2", limits)
    assert "old" not in output.split()


def test_what_cannot_be_confined_is_refused_with_its_cause_even_if_it_has_the_sidecar():
    injected = json.loads(inject(json.dumps(workload())))["spec"]
    debugger = {"ephemeralContainers": [container("a", securityContext={"privileged": True})]}
    for word, spec in [*UNCONFINABLE, ("privileged", debugger)]:
        for made in (workload("CronJob", **spec), workload(**{**injected, **spec})):
            assert word in refusal(yaml.safe_dump_all([workload(), made]))


def test_a_value_is_read_as_kubectl_reads_it():
    pod = HEAD + "spec:\n  containers: [{name: a}]\n"
    for user in ("0x539", "02471", "0o2471", "1_337", "+1337", "1337.0", "1.337e3", '!!int "1337"'):
        said = refusal(f"{pod}  securityContext:\n    runAsUser: {user}\n")
        assert said.startswith("<stdin>:7:5: error: Pod/agent") and "sidecar's user" in said
    for line in ("hostNetwork: yes", "hostNetwork: On", '"host\\x4eetwork": y', "<<: {hostPID: y}"):
        assert "has host" in refusal(f"{pod}  {line}\n")
    assert "no user id" in refusal(pod + '  securityContext: {runAsUser: "1337"}\n')
    assert "`<<` first" in refusal(pod + "  hostNetwork: false\n  <<: {hostNetwork: true}\n")


def test_what_cannot_be_read_is_an_error_with_its_line(tmp_path):
    laughs = "a0: &a0 [x]\n" + "".join(
        f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]\n" for n in range(12)
    )
    for text, line, words in [
        ("", 1, "no manifest"),
        (HEAD + "spec:\n\tcontainers: []\n", 5, "tab"),
        (HEAD + "spec: {containers: [\n", 4, ""),
        (HEAD + 'spec: "open\n', 4, "never closed"),
        (HEAD + "kind: Job\n", 4, "repeated"),
        (HEAD + "spec: {{ .Values.spec }}\n", 4, "not rendered"),
        (HEAD + "spec: &a [*a]\n", 4, "own anchor"),
        (HEAD + "spec:\n  containers: {name: a}\n", 5, "list of containers"),
        (HEAD + "spec:\n  containers:\n  - main\n", 6, "must be a mapping"),
        (HEAD + "spec: {containers: [{name: a}]}\n---\nwords\n", 6, "no kind"),
        (HEAD + "# caf\udce9\n", 4, "UTF-8"),
        (HEAD + "# a\u2028spec: {}\n", 4, "line break"),
        ("\udcff\udcfek\0", 1, "UTF-16"),
        (",", 1, ""),
        ("[" * 100_000, 1, "nesting"),
        (laughs, 7, "over the limit"),
    ]:
        said = refusal(text)
        assert said.startswith(f"<stdin>:{line}:") and words in said, said
    assert "32 MiB" in refusal("", "/dev/zero")
    assert "cannot read" in refusal("", tmp_path / "missing.yaml")
    assert "other than 1337" in refusal("", "--default-user", "1337")
    assert "not an image" in refusal("", "--image", "a\nb: c")
