"""Signing in to an SSH server, once it has proved who it is."""

import os
from typing import TYPE_CHECKING, Any

import asyncssh

from paperway.connectors import endpoint

if TYPE_CHECKING:
    from paperway.connectors.ftp.resource import SftpResource

# Unlike asyncssh's first choice, these run in OpenSSL alone, several times as fast.
_CIPHERS = "^aes128-gcm@openssh.com,aes256-gcm@openssh.com"


class _Doubter(asyncssh.SSHClient):
    """Is asked about a host key that is not among the known ones."""

    advice = "Ask the server's owner for it, and give it as hostKey."

    def validate_host_public_key(self, host: str, addr: str, port: int, key: asyncssh.SSHKey) -> bool:
        whole = key.export_public_key().decode().strip()
        self.advice = (
            f"It offered {key.get_algorithm()} {key.get_fingerprint()}."
            f" If the server's owner confirms that fingerprint, set hostKey: {whole}"
        )
        return False


async def connect(server: "SftpResource") -> asyncssh.SSHClientConnection:
    try:
        known, keys, client = _known_hosts(server), _client_keys(server), _Doubter()
    except ValueError as error:
        raise endpoint.misconfigured(f"{server.address}: cannot read a key: {error}") from None
    try:
        # Neither the user's ssh configuration, nor their agent or keys, take part.
        return await asyncssh.connect(
            server.host,
            server.port or 22,
            config=None,
            client_factory=lambda: client,
            known_hosts=known,
            username=server.username,
            password=server.password.reveal() if server.password else None,
            client_keys=keys,
            agent_path=None,
            gss_host=None,
            x509_trusted_certs=None,
            encryption_algs=_CIPHERS,
        )
    except asyncssh.HostKeyNotVerifiable:
        raise endpoint.misconfigured(
            f"{server.address}: cannot connect or sign in: its host key is not known. {client.advice}"
        ) from None


def _known_hosts(server: "SftpResource") -> Any:
    given, file = server.host_key, os.path.expanduser(server.known_hosts_file)
    if given:
        return list(map(asyncssh.import_public_key, [given] if isinstance(given, str) else given)), [], []
    return file if os.path.exists(file) else ([], [], [])


def _client_keys(server: "SftpResource") -> list[asyncssh.SSHKey] | None:
    key, phrase = server.private_key, server.passphrase
    return [asyncssh.import_private_key(key.reveal(), phrase.reveal() if phrase else None)] if key else None
