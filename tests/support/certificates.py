"""Certificates for 127.0.0.1, made with openssl."""

import subprocess


def certificate(folder, name, options="", key="ec -pkeyopt ec_paramgen_curve:prime256v1"):
    """Self-signed, unless `options` name an authority. Its key lies beside it, as NAME.key."""
    command = f"openssl req -x509 -newkey {key} -nodes -keyout {name}.key -out {name}.pem"
    command += f" -subj /CN={name} -addext subjectAltName=IP:127.0.0.1 {options}"
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return str(folder / f"{name}.pem")
