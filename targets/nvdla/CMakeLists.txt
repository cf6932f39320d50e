dlac_add_library(dlac_target_nvdla USES dlac_target dlac_quant dlac_loadable dlac_sim)

# What is written beside a model with a fallback, or for bare metal. It is no part of dlac itself.
file(GLOB runtime CONFIGURE_DEPENDS runtime/fallback/device/*)
dlac_embed_text(dlac_target_nvdla deviceRuntimeFiles ${runtime})
file(GLOB bare_metal CONFIGURE_DEPENDS export/c/*)
dlac_embed_text(dlac_target_nvdla bareMetalFiles ${bare_metal})
