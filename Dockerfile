# Unbuilt: no container engine was at hand. See docs/operations.md.

FROM python:3.12-slim AS build
# Such as `postgres` or `postgres,triton`.
ARG EXTRAS=""
# Any value installs ONNX Runtime's GPU build.
ARG GPU=""
COPY . /source
RUN python -m venv /opt/driftline \
    && /opt/driftline/bin/pip install --no-cache-dir "/source${EXTRAS:+[$EXTRAS]}" \
    && if [ -n "$GPU" ]; then /source/deploy/install-gpu-onnxruntime /opt/driftline/bin/python; fi

FROM python:3.12-slim
RUN useradd --uid 1000 --no-create-home --home-dir /data driftline \
    && install -d -o driftline -g driftline -m 0700 /data
COPY --from=build /opt/driftline /opt/driftline
# The data folder is /data/driftline, and downloaded models go to /data/downloads.
ENV PATH=/opt/driftline/bin:$PATH XDG_DATA_HOME=/data XDG_CACHE_HOME=/data/downloads
# With `--gpus`, NVIDIA's toolkit leaves out the decoder's libraries unless `video` is named.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility,video
USER driftline
WORKDIR /data
VOLUME /data
EXPOSE 8080
HEALTHCHECK --start-period=10m CMD ["python", "-c", \
    "from urllib.request import urlopen; urlopen('http://127.0.0.1:8080/healthz', timeout=20)"]
ENTRYPOINT ["driftline"]
CMD ["serve", "--host", "0.0.0.0"]
