dlac_add_library(dlac_target_nvdla USES dlac_target dlac_quant dlac_loadable dlac_sim)

# What is written beside a model that has a fallback. It is no part of dlac itself.
file(GLOB runtime CONFIGURE_DEPENDS runtime/fallback/device/*)
dlac_embed_text(dlac_target_nvdla deviceRuntimeFiles ${runtime})
