dlac_add_library(dlac_target_c USES dlac_target)

file(GLOB_RECURSE texts CONFIGURE_DEPENDS emit/text/* kernels/*)
dlac_embed_text(dlac_target_c cTargetFiles ${texts})
