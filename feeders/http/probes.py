"""A worker's HTTP server, which has only the routes that every role has."""

from pathlib import Path

from starlette.exceptions import HTTPException

from paperway.core.settings import Settings
from paperway.feeders.http.server import Server, address, application, listen
from paperway.feeders.intake import Intake
from paperway.workers import logs
from paperway.workers.services import Services
from paperway.workers.telemetry.exporter import Exporter
from paperway.workers.telemetry.lookout import Pulse

# A supervisor that waits on an unreachable journal comes round again within two default leases.
_STUCK_AFTER_LEASES = 6


def serve_probes(settings: Settings, folder: Path, host: str, port: int, pulse: Pulse) -> None:
    services = Services(settings, folder)
    intake = Intake(services)

    def alive() -> None:
        if pulse.silence > _STUCK_AFTER_LEASES * settings.lease:
            raise HTTPException(503, f"The supervisor has been stuck for {pulse.silence:.0f}s.")

    def ready() -> None:
        alive()
        if not pulse.serving:
            raise HTTPException(503, "The worker is starting or stopping.")
        intake.ping()

    app = application(settings, ready, Exporter(services, "worker", pulse), alive=alive)
    with listen(host, port, settings) as listener:
        logs.get_logger().info("serving probes and metrics", address=address(listener))
        Server(app, settings).run([listener])
