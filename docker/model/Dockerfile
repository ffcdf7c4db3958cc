# A model's own packages, as a thin layer on the image of its framework.
#
# Fairlap supplies the same build context as for ../contender/Dockerfile, where requirements.txt now
# lists only the packages that the framework's image lacks. BASE_IMAGE is that image.
ARG BASE_IMAGE
FROM ${BASE_IMAGE} AS framework

# A separate stage keeps the CA bundle and the index's address out of the image and its history.
FROM framework AS packages
ARG INDEX_URL
COPY requirements.txt ca-bundle.crt /tmp/
RUN CA_BUNDLE=/tmp/ca-bundle.crt sh /opt/common/install-python.sh /tmp/requirements.txt /opt/model

FROM framework
COPY --from=packages /opt/model /opt/model
# Workers are started as /opt/env/bin/python. From here on that is the model's environment, which
# finds the framework's packages after its own.
RUN site="$(cd /opt/env && echo lib/python3*/site-packages)" \
    && echo "import site; site.addsitedir('/opt/env/$site')" > "/opt/model/$site/framework.pth" \
    && rm /opt/env/bin/python \
    && printf '#!/bin/sh\nexec /opt/model/bin/python "$@"\n' > /opt/env/bin/python \
    && chmod +x /opt/env/bin/python
