"""The programs that run Pods: containerd, the kubelet, the scheduler and kube-proxy."""

import json
from pathlib import Path

from ppaflow_sandbox import tools
from ppaflow_sandbox.cluster.control_plane import CONTROLLER_OPTIONS, ControlPlane
from ppaflow_sandbox.cluster.images import BUSYBOX, build_busybox
from ppaflow_sandbox.cluster.isolation import BRIDGE, NODE_ADDRESS, NODE_NAME, POD_NETWORK
from ppaflow_sandbox.cluster.packages import CNI_PLUGINS
from ppaflow_sandbox.process import Process


def start_node(plane: ControlPlane) -> None:
    """Join a node to the control plane, and wait until it takes Pods. Only for use after `isolate`."""
    _start_kubernetes(plane, "kube-scheduler", *CONTROLLER_OPTIONS)
    _start_containerd(plane)
    plane.import_image(build_busybox(plane.directory / "busybox"))
    kubelet = _start_kubernetes(plane, "kubelet", f"--config={_configure_kubelet(plane)}", f"--node-ip={NODE_ADDRESS}")
    kubelet.wait_until(lambda: _takes_pods(plane))
    # The zeros keep it from tuning connection tracking, which is partly machine-wide.
    _start_kubernetes(
        plane,
        "kube-proxy",
        "--oom-score-adj=0",
        "--conntrack-max-per-core=0",
        "--conntrack-tcp-timeout-established=0",
        "--conntrack-tcp-timeout-close-wait=0",
    )


def _start_kubernetes(plane: ControlPlane, name: str, *options: str) -> Process:
    return Process(plane.workspace, name, [tools.program(name), f"--kubeconfig={plane.kubeconfig}", *options]).start()


def _takes_pods(plane: ControlPlane) -> bool:
    node = plane.kube.get("nodes", NODE_NAME)
    conditions = {condition["type"]: condition["status"] for condition in node["status"]["conditions"]}
    return conditions["Ready"] == "True" and not node["spec"].get("taints")


def _start_containerd(plane: ControlPlane) -> None:
    networks = plane.directory / "cni"
    networks.mkdir()
    addresses = {"type": "host-local", "subnet": POD_NETWORK, "routes": [{"dst": "0.0.0.0/0"}]}
    bridge = {"type": "bridge", "bridge": BRIDGE, "isGateway": True, "hairpinMode": True, "ipam": addresses}
    (networks / "pods.conflist").write_text(json.dumps({"cniVersion": "0.4.0", "name": "pods", "plugins": [bridge]}))
    config = plane.directory / "containerd.toml"
    config.write_text(f"""
        version = 2
        root = "{plane.directory}/containerd"
        disabled_plugins = ["io.containerd.internal.v1.opt"]  # It would create /opt/containerd.
        [grpc]
        address = "{plane.containerd_socket}"
        [plugins."io.containerd.grpc.v1.cri"]
        sandbox_image = "{BUSYBOX}"
        restrict_oom_score_adj = true
        disable_hugetlb_controller = true
        disable_apparmor = true  # It would load a profile into the machine's kernel.
        cni = {{bin_dir = "{CNI_PLUGINS}", conf_dir = "{networks}"}}
    """)
    command = ["containerd", f"--config={config}"]
    Process(plane.workspace, "containerd", command, ready=plane.containerd_socket.exists).start()


def _configure_kubelet(plane: ControlPlane) -> Path:
    config = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": f"unix://{plane.containerd_socket}",
        "volumePluginDir": str(plane.directory / "volume-plugins"),
        "cgroupDriver": "cgroupfs",
        "failSwapOn": False,
        "resolvConf": "",
        "maxPods": 250,
        # A well-filled disk must cost neither Pods nor images, which could not be pulled again.
        "imageGCHighThresholdPercent": 100,
        "evictionHard": {"nodefs.available": "0%"},
        # Only the node's private network reaches the kubelet.
        "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
    }
    path = plane.directory / "kubelet.json"
    path.write_text(json.dumps(config))
    return path
