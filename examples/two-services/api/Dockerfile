ARG BASE=busybox
FROM ${BASE}
COPY serve.sh message.json /api/
CMD ["sh", "/api/serve.sh"]
