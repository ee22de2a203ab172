# libcurl reaches buckets and the web, and libcrypto signs with a Google service account's key. Both
# are loaded at run time, so only their headers are used here.

pkg_check_modules(curl QUIET libcurl>=7.87)
pkg_check_modules(crypto QUIET libcrypto>=3)
lockstep_feature(with_curl LOCKSTEP_OBJECT_STORAGE "s3://, gs:// and https://"
  curl_FOUND libcurl4-openssl-dev crypto_FOUND libssl-dev)
if(with_curl)
  target_sources(lockstep_objects PRIVATE src/remote/http/curl_library.c)
  set_source_files_properties(src/remote/http/http.c src/remote/services/rsa.c
    PROPERTIES COMPILE_DEFINITIONS LS_HAVE_CURL)
  set_source_files_properties(src/remote/http/curl_library.c src/remote/http/http.c
    src/remote/services/rsa.c
    PROPERTIES INCLUDE_DIRECTORIES "${curl_INCLUDE_DIRS};${crypto_INCLUDE_DIRS}")
endif()
