ARG BASE=busybox
FROM ${BASE}
COPY site /site
CMD ["httpd", "-f", "-v", "-p", "8080", "-h", "/site"]
