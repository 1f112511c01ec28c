# From Parlour's folder: docker build -f deploy/Dockerfile -t parlour .

FROM python:3.13-slim AS build
ARG EXTRAS=postgres,metrics,mcp
WORKDIR /source
COPY pyproject.toml README.md LICENSE config.json .env.example ./
COPY agents agents
COPY bot bot
RUN python -m venv /opt/parlour && /opt/parlour/bin/pip install --no-cache-dir ".[${EXTRAS}]"

FROM python:3.13-slim
COPY --from=build /opt/parlour /opt/parlour
RUN useradd --uid 1000 --home-dir /parlour parlour && install -d -o parlour -m 700 /parlour /parlour/storage /project
ENV PATH=/opt/parlour/bin:$PATH HF_HOME=/parlour/storage/models
USER parlour
WORKDIR /parlour
# The link lets a folder be mounted at /project. A mount of config.json alone misses an editor that replaces the file.
RUN parlour init && mv config.json /project/ && ln -s /project/config.json config.json
VOLUME /parlour/storage
HEALTHCHECK --start-period=60s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8750/health', timeout=5)"]
ENTRYPOINT ["parlour"]
CMD ["run", "--monitoring-port", "8750"]
