set -e
cp /api/message.json /api/index.html
echo "api listens on 8080"
exec httpd -f -v -p 8080 -h /api
