"""A container cannot reach the GPU."""

from collections.abc import Iterator

from gpu_checkup.compat import errors
from gpu_checkup.diagnose.case import Case
from gpu_checkup.diagnose.distributions import as_root
from gpu_checkup.diagnose.evidence import evidenced
from gpu_checkup.diagnose.kind import Cause, Kind, fix, reports
from gpu_checkup.model.finding import Finding
from gpu_checkup.model.unknown import known
from gpu_checkup.words import _, later, listed

NO_ACCESS = Kind(
    "container-without-gpu",
    "gpu",
    lambda case, seen: _from_text(case, seen.variant),
    linux_only=True,
)

_TOOLKIT_ADDRESS = later(
    "The toolkit is at https://docs.nvidia.com/datacenter/cloud-native/container-toolkit/"
)
_REGISTER = as_root("nvidia-ctk runtime configure --runtime=docker", "systemctl restart docker")
_PASSING_IT_IN = {
    "podman": "--device nvidia.com/gpu=all",
    "apptainer": "--nv",
    "kubernetes": "resources.limits: {nvidia.com/gpu: 1}",
}


def _from_text(case: Case, variant: str) -> Finding:
    engine = fix("On Linux, use Docker Engine: Docker Desktop passes no GPU there")
    match variant:
        case "toolkit":
            return NO_ACCESS.finding(
                "Docker lacks the NVIDIA Container Toolkit",
                "It passes GPUs into containers, and must be installed and registered on the host.",
                fix(
                    "Install the NVIDIA Container Toolkit on the host, or install it again, then register it",
                    *_REGISTER,
                    place="host",
                    note=_TOOLKIT_ADDRESS,
                ),
                engine,
            )
        case "hook":
            return NO_ACCESS.finding(
                "The NVIDIA Container Toolkit failed on the host",
                "It runs before the container starts, and needs the host's driver to work.",
                fix(
                    "Install the toolkit's newest release or, if an update began this, the release before",
                    *_REGISTER,
                    place="host",
                    note="First see that nvidia-smi works on the host. Afterwards, register the "
                    "toolkit again.",
                ),
                engine,
            )
        case "cluster":
            return NO_ACCESS.finding(
                "Kubernetes has no GPU to give",
                "A node offers its GPUs only through NVIDIA's device plug-in, and each goes to one pod.",
                fix(
                    "Make nvidia the node's default container runtime, and restart the device plug-in",
                    note="`kubectl describe node` then lists nvidia.com/gpu, and shows which pods hold it.",
                ),
            )
    return _finding(case, variant == "lost-access")


def _finding(case: Case, lost_access: bool) -> Finding:
    if lost_access:
        return NO_ACCESS.finding(
            "This container has no access to the GPU",
            "The container was given the GPU, but may no longer open it. A reload of systemd on the host "
            "does that.",
            fix(
                "Restart the container",
                note="So that it stays mended, also pass each /dev/nvidia* file with --device, or use CDI.",
            ),
            fix(
                "To keep it from happening again, pass the GPU through CDI",
                note="Start the container with --device nvidia.com/gpu=all in place of --gpus all.",
            ),
        )
    options = [_PASSING_IT_IN.get(case.system.container or "", "--gpus all")]
    options += [] if _allows_compute(case) else ["NVIDIA_DRIVER_CAPABILITIES=compute,utility"]
    return NO_ACCESS.finding(
        "This container has no access to the GPU",
        "A container sees the GPU and its driver only if they are passed in when it starts.",
        fix(
            "Start the container again with {options}",
            note="Do not install a driver inside the container.",
            options=listed(options),
        ),
        fix(
            "If Docker refuses that, install the NVIDIA Container Toolkit on the host, then register it",
            *_REGISTER,
            place="host",
            note=_TOOLKIT_ADDRESS,
        ),
    )


def _allows_compute(case: Case) -> bool:
    granted = case.system.variables.get("NVIDIA_DRIVER_CAPABILITIES") or "compute"
    return "compute" in granted or "all" in granted


@reports(NO_ACCESS)
def container(case: Case) -> Iterator[Cause]:
    if not case.system.container or not case.start_failures:
        return
    nodes = known(case.facts.kernel.device_nodes) or ()
    gpu_nodes = [node for node in nodes if node.path[-1].isdigit() or "dxg" in node.path]
    denied = [node.path for node in gpu_nodes if node.error]
    sees_none = not gpu_nodes and not case.facts.gpus and case.cuda_status == errors.Cuda.NO_DEVICE
    if denied or sees_none or case.facts.driver.cuda.load_error is not None:
        yield evidenced(
            _finding(case, bool(denied)),
            case.start_failures,
            _("Running under {container}.", container=case.system.container),
            _("Access to {path} is denied.", path=", ".join(denied)) if denied else None,
            None if gpu_nodes else _("There is no GPU device under /dev."),
            None if _allows_compute(case) else _("NVIDIA_DRIVER_CAPABILITIES lacks compute."),
            confidence="proven" if denied or case.nvidia_adapters or case.facts.gpus else "likely",
        )
