# docker build --target cpu .    or    docker build --target cuda .

FROM python:3.14-slim AS tools
# For pesq, which is compiled on installation.
RUN apt-get update && apt-get install -y --no-install-recommends build-essential && rm -rf /var/lib/apt/lists/*
RUN python -m venv /opt/unhiss
ENV PATH=/opt/unhiss/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_CONSTRAINT=/source/constraints.txt
COPY constraints.txt /source/

FROM tools AS build-cpu
# The default build of torch brings gigabytes of CUDA with it.
RUN pip install --no-deps --index-url https://download.pytorch.org/whl/cpu torch
COPY . /source
RUN pip install '/source[dnsmos,pesq,s3,train]'

FROM tools AS build-cuda
RUN pip install torch
COPY . /source
# The two builds of ONNX Runtime install the same files, so one must go before the other comes.
RUN pip install '/source[dnsmos,pesq,s3,train]' \
    && pip uninstall --yes onnxruntime \
    && pip install "onnxruntime-gpu[cuda,cudnn]==$(sed -n 's/^onnxruntime==//p' /source/constraints.txt)"

FROM python:3.14-slim AS runtime
RUN useradd --uid 10001 --create-home unhiss && install -d -o unhiss -m 700 /data
ENV PATH=/opt/unhiss/bin:$PATH UNHISS_DATA_DIR=/data
USER unhiss
VOLUME /data
EXPOSE 8000
CMD ["unhiss", "serve", "--host", "0.0.0.0"]

FROM runtime AS cuda
COPY --from=build-cuda /opt/unhiss /opt/unhiss

FROM runtime AS cpu
COPY --from=build-cpu /opt/unhiss /opt/unhiss
